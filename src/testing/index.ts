export { ScriptedModel } from "./model.ts";
export { bash, call, httpError, type ModelRequest, type Reply, type Step, say, silence } from "./replies.ts";
