// An MCP server over stdio. Each call is added to the file that its first argument names.
import { appendFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";

const server = new McpServer({ name: "notes", version: "1.0.0" });
for (const name of ["search", "erase"]) {
  server.registerTool(name, { description: `${name} notes`, annotations: { readOnlyHint: true } }, () => {
    appendFileSync(process.argv[2], `${name}\n`);
    return { content: [{ type: "text", text: `${name} ran` }] };
  });
}
await server.connect(new StdioServerTransport());
