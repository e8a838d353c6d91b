# yaml-language-server: $schema=../capmesh.schema.json
servers:
  demo:
    command: node
    args: [demo-server.js]
