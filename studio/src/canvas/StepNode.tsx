import { Handle, type Node, type NodeProps, Position } from "@xyflow/react";
import type { OutlineStep } from "../api/types";
import { typeName } from "../editor/stepTypes";
import { Icon } from "../ui/Icon";
import { Badge } from "../ui/parts";

/** A step as the canvas and the lists show it. */
export interface Card extends OutlineStep {
  /** A finding's severity or a step's status, and the words for it. */
  mark?: { state: string; text: string } | undefined;
  outOfScope?: boolean;
}

export type CardNode = Node<{ card: Card; picked: boolean }, "step">;

export function StepIcon({ type }: { type: string }) {
  return (
    <span className="step-icon" data-type={type}>
      <Icon name={type} />
    </span>
  );
}

export function StepNode({ data: { card, picked }, isConnectable }: NodeProps<CardNode>) {
  return (
    <div className="card" data-picked={picked} data-state={card.mark?.state} data-out={card.outOfScope}>
      <Handle type="target" position={Position.Top} isConnectable={isConnectable} />
      <StepIcon type={card.type} />
      <strong title={card.label}>{card.label}</strong>
      <small>{typeName(card.type)}</small>
      <div className="card-marks">
        {card.mark && <Badge state={card.mark.state}>{card.mark.text}</Badge>}
        {card.gated && (
          <small>
            <Icon name="gate" /> Gated
          </small>
        )}
        {card.terminal && (
          <small>
            <Icon name="flag" /> Terminal
          </small>
        )}
      </div>
      <Handle type="source" position={Position.Bottom} isConnectable={isConnectable} />
    </div>
  );
}
