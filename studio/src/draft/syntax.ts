export type Path = readonly (string | number)[];

/** A draft's format. An edit changes the text in place, so comments, unknown fields and digits stay. */
export interface Syntax {
  read(source: string): unknown;
  /** Sets the value at path, or removes it if undefined. An index at the end of a list appends. */
  set(source: string, path: Path, value: unknown): string;
}
