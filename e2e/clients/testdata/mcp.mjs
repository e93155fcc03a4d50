// Drives the agent with the official MCP client. mcp_test.go scripts the model's replies.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

async function withAgent(flags, run) {
  const client = new Client({ name: "test", version: "1" });
  const { AGENT_BINARY: command, AGENT_WORKSPACE: cwd } = process.env;
  await client.connect(new StdioClientTransport({ command, args: ["mcp", "serve", ...flags], cwd, env: process.env }));
  const names = (await client.listTools()).tools.map((tool) => tool.name);
  await run(client, names);
  await client.close();
}

await withAgent(["--operator"], async (client, names) => {
  assert.ok(names.includes("run_model") && names.includes("fs_write") && !names.includes("fs_edit"), String(names));
  let progress = "";
  const onprogress = ({ message }) => (progress += message);
  const reply = await client.callTool({ name: "run_model", arguments: { prompt: "Read my notes", session_id: "a" } }, undefined, { onprogress });
  assert.deepEqual(reply.content, [{ type: "text", text: "You need to buy milk." }]);
  assert.match(progress, /^Calling fs\.read\n/);

  await assert.rejects(client.callTool({ name: "fs_edit", arguments: { path: "notes.txt", old: "milk", new: "rum" } }), { code: -32602 });
  const write = await client.callTool({ name: "fs_write", arguments: { path: "new.txt", content: "" } });
  assert.ok(write.isError);
  assert.match(write.content[0].text, /needs approval/);
  await assert.rejects(client.callTool({ name: "run_model", arguments: { prompt: "x".repeat(11 << 20) } }), { code: -32600 });
  assert.match((await client.callTool({ name: "fs_read", arguments: { path: "notes.txt" } })).content[0].text, /buy milk/);
});

await withAgent([], async (client, names) => {
  assert.ok(!names.includes("fs_write"), String(names));
  assert.ok((await client.callTool({ name: "fs_read", arguments: { path: "notes.txt" } })).isError);
  assert.ok((await client.listPrompts()).prompts.some((prompt) => prompt.name === "shop"));
  const { messages } = await client.getPrompt({ name: "shop", arguments: { request: "Get tea" } });
  assert.match(messages[0].content.text, /Compare prices\..*Get tea$/s);
  await assert.rejects(client.getPrompt({ name: "missing" }), { code: -32602 });
});
