// Made by `toolcrib setup opencode`. It lets toolcrib undo what opencode's own tools do.
import { spawn } from "node:child_process";

const [program, ...words] = COMMAND;
const WRITING_TOOLS = ["bash", "edit", "write", "apply_patch"];

function hook(moment, event) {
  return new Promise((done) => {
    const child = spawn(program, [...words, moment], { stdio: ["pipe", "ignore", "inherit"] });
    child.on("error", done).on("close", done);
    child.stdin.on("error", () => {}).end(JSON.stringify(event));
  });
}

async function aroundTool(moment, tool, args) {
  if (WRITING_TOOLS.includes(tool)) await hook(moment, { tool_name: tool, tool_input: { command: args?.command } });
}

export const Toolcrib = async () => ({
  "tool.execute.before": ({ tool }, { args }) => aroundTool("before", tool, args),
  "tool.execute.after": ({ tool, args }) => aroundTool("after", tool, args),
  event: async ({ event }) => {
    if (event.type === "session.idle") await hook("idle", {});
  },
});
