/** Something from a project that runs code, and so needs the user's approval. */
export interface ProjectCode {
  file: string;
  /** What it is, such as `"setup"`. */
  what: string;
  content: string;
}
