// JSON that keeps every digit: a number that JavaScript would change stays as its text.

declare global {
  interface JSON {
    rawJSON(text: string): RawNumber;
    isRawJSON(value: unknown): value is RawNumber;
  }
}

export interface RawNumber {
  readonly rawJSON: string;
}

export type Fields = Record<string, unknown>;

/** Gives the number, or its text if the number would be written differently. */
export function exact(value: number, text: string): number | RawNumber {
  return String(value) !== text && /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/.test(text) ? JSON.rawJSON(text) : value;
}

export function parse(text: string): unknown {
  return JSON.parse(text, (_key, value: unknown, context?: { source?: string }) =>
    typeof value === "number" && context?.source ? exact(value, context.source) : value,
  );
}

export function pretty(value: unknown): string {
  return JSON.stringify(value, null, 2) ?? "";
}

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);
}

/** Reads the JSON object that a person typed into the named field. A blank field is undefined. */
export function parseObject(field: string, text: string): Fields | undefined {
  if (text.trim() === "") return undefined;
  let value: unknown;
  try {
    value = parse(text);
  } catch (error) {
    throw new Error(`${field} is not JSON: ${messageOf(error)}`);
  }
  if (!isFields(value)) throw new Error(`${field} must be a JSON object, such as {"name": "value"}.`);
  return value;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
