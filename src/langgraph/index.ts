// LangChain is an optional peer. A static import of it would fail before any code here could say what to install.
await import("@langchain/core/tools").catch((cause: NodeJS.ErrnoException) => {
  if (cause.code !== "ERR_MODULE_NOT_FOUND") throw cause;
  throw new Error("capmesh/langgraph needs LangChain. Install it with: npm install @langchain/core", { cause });
});

export const { tools } = await import("./tools.js");
