import { isAbsolute, join } from "node:path";
import { expandHome } from "../base/paths.ts";
import { about, Refusal } from "../contract/refusal.ts";
import type { Remote } from "../contract/remote.ts";
import { flag, isObject, type Reader, readFields, text, wrong } from "../contract/values.ts";

const EXAMPLE = '{"address": "localhost:7233", "git": "git@host:team/belay-runs.git"}';
const TEMPORAL_PORT = 7233;

const name: Reader<string> = (value, field) => text(value, field).trim();

const address: Reader<string> = (value, field) => {
  const [, host, port = TEMPORAL_PORT] = /^(\[[\da-f:]+\]|[\w.-]+)(?::(\d{1,5}))?$/i.exec(name(value, field)) ?? [];
  if (!host || Number(port) > 65_535) throw wrong(field, 'a host and port such as "localhost:7233"', value);
  return `${host}:${port}`;
};

/** No error repeats the value, since a secret may have been pasted there. */
const variable: Reader<string> = (value, field) => {
  const read = name(value, field).replace(/^\$\{?(\w+)\}?$/, "$1");
  if (/^[A-Za-z_]\w{0,63}$/.test(read)) return read;
  throw new Refusal(`"${field}" must be the name of an environment variable. Put the secret in that variable.`);
};

const git: Reader<string> = (value, field) => {
  const place = expandHome(name(value, field));
  if (/^(https?:\/\/[^/]*@|\w+:\/\/[^/@:]*:[^/@]*@)/i.test(place))
    throw new Refusal(`"${field}" holds a user name or password. Take it out, and use a git credential helper.`);
  const isUrl = /^(ssh|https?|git|file):\/\/[^-]/.test(place) || /^\w[\w.@-]*:(?!:|\/\/)./.test(place);
  if (isUrl || isAbsolute(place)) return place;
  throw wrong(field, 'a git URL, such as "git remote get-url" prints, or an absolute path', value);
};

export const remote: Reader<Remote> = (value, field) => {
  if (!isObject(value)) throw wrong(field, `an object such as ${EXAMPLE}`, value);
  return about(`"${field}"`, () => {
    const read = readFields<Remote>(value, {
      address,
      namespace: name,
      taskQueue: name,
      git,
      tls: flag,
      apiKeyEnv: variable,
      tlsCaEnv: variable,
      tlsCertEnv: variable,
      tlsKeyEnv: variable,
    });
    if (!read.address) throw new Refusal('"address" is missing. Give the host and port of your Temporal server.');
    if (!read.git) throw new Refusal('"git" is missing. Name a repository that you trust with your uncommitted files.');
    if (!read.tlsCertEnv !== !read.tlsKeyEnv) throw new Refusal('"tlsCertEnv" and "tlsKeyEnv" go together. Give both.');
    if (read.tls === false && (read.tlsCaEnv || read.tlsCertEnv))
      throw new Refusal('"tls" is false, but a certificate is named. Remove one of the two.');
    return { namespace: "default", taskQueue: "belay", ...read, address: read.address, git: read.git };
  });
};

export function requireRemote(settings: { remote?: Remote }, agentDir: string): Remote {
  if (settings.remote) return settings.remote;
  throw new Refusal(`${join(agentDir, "belay.json")} has no "remote" setting. Add one such as "remote": ${EXAMPLE}.`);
}
