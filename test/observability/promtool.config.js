// For `npm run test:promtool`. It is apart from `npm test`, which needs nothing but Node.
import base from "../../vitest.config.js";

export default { test: { ...base.test, include: ["test/observability/promtool.check.ts"] } };
