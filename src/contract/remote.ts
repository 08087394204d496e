/** The setting `remote`. It names the variables that hold secrets, and never holds one. */
export interface Remote {
  /** Temporal's frontend, as host:port. */
  address: string;
  namespace: string;
  taskQueue: string;
  /** The URL or path of a git repository that the user and every worker can push to. */
  git: string;
  tls?: boolean;
  apiKeyEnv?: string;
  /** Each of these variables holds PEM text, or the path of a file that does. */
  tlsCaEnv?: string;
  tlsCertEnv?: string;
  tlsKeyEnv?: string;
}

/** What a worker did, as it says when it quits. */
export interface WorkerSummary {
  taskQueue: string;
  /** Runs that it brought to a result. */
  runs: number;
}
