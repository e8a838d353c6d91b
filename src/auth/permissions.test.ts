import { posix, win32 } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { permissionOf, shortfall } from "./permissions.js";

const covers = (glob, path) => shortfall("fs:read:{path}", { path }, [permissionOf(`fs:read:${glob}`)]) === undefined;

test.each([
  ["/srv/reports/**", "/srv/reports", true],
  ["/srv/reports/", "/srv/reports/.hidden/a", true],
  ["/srv/reports/**", "//srv///reports/./x/../a", true],
  ["/srv/reports/**", "/srv/reports-old/a", false],
  ["/srv/reports/**", "/srv/reports/..\\secret", false],
  ["/srv/reports/**", "/srv/reports\\a", false],
  ["/srv/reports/**", "/srv/reports/%2e%2e/secret", false],
  ["/srv/reports/**", "/srv/reports/.. ", false],
  ["/srv/reports/**", "/srv/reports/a\0", false],
  ["/srv/reports/**", "/srv/*/a", false],
  ["/srv/reports/**", "/srv/{reports,x}/a", false],
  ["/srv/reports/*.txt", "/srv/reports/x/a.txt", false],
  ["/srv/[old] (1)/**", "/srv/[old] (1)/a", true],
  ["/**", "~/a", false],
  ["/**", "a", false],
  ["**/*.txt", "/etc/a.txt", false],
  ["**/*.txt", "../a.txt", false],
  ["**/*.txt", "file:///etc/a.txt", false],
  ["docs/**", "./docs/a", true],
  ["docs/**", "~/../docs/a", false],
  ["docs/**", "C:/../docs/a", false],
  ["~/docs/**", "~/x/../docs/a", true],
  ["~/docs/**", "x/../~/docs/a", false],
  ["~/**", "~/../~/a", false],
  ["C:\\Data\\**", "c:/data\\x\\..\\a", true],
  ["C:\\Data\\**", "D:\\..\\C:\\Data\\a", false],
  ["\\\\nas\\team\\**", "\\\\nas\\team\\a", true],
  ["\\\\nas\\team\\**", "\\\\other\\x\\..\\..\\nas\\team\\a", false],
  ["https://a.example/docs/**", "https://a.example/docs/a?b=1", true],
  ["https://a.example/docs/**", "https://b.example/../a.example/docs/a", false],
  ["https://a.example/docs/**", "https://a.example/admin?/../docs/a", false],
  ["https://*.a.example/**", "https://b.example#.a.example/", false],
  ["orders_*", "orders_2026", true],
])("%s covers %j: %s", (glob, path, expected) => {
  expect(covers(glob, path)).toBe(expected);
});

test.each([undefined, null, "", [], {}, [["/a"]], ["/a", null], '["/a"]'])("%j fills no field", (path) => {
  expect(covers("**", path)).toBe(false);
});

test("a field may lie in a list of objects, and a colon in a value moves no boundary", () => {
  const held = ["fs:write:/a/**", "db:read"].map(permissionOf);
  const lack = (...paths) => shortfall("fs:write:{edits.path}", { edits: paths.map((path) => ({ path })) }, held);
  expect([lack("/a/1", "/a/2"), lack("/a/1", "/b")]).toEqual([undefined, "`fs:write:/b`"]);
  expect(shortfall("db:{action}:x", { action: "read" }, held)).toBeUndefined();
  for (const action of ["read:x", "*"]) expect(shortfall("db:{action}:x", { action }, held)).toBeDefined();
});

const SETTINGS = { seed: 5, numRuns: 3000 };

const pathsOf = (starts, steps, separators) =>
  fc
    .tuple(
      fc.constantFrom(...starts),
      fc.array(fc.tuple(fc.constantFrom(...separators), fc.constantFrom(...steps)), { maxLength: 6 }),
    )
    .map((parts) => parts.flat(2).join(""));

const isWithin = (folder, path, separator) => `${path}${separator}`.startsWith(`${folder}${separator}`);

test("a plain path is covered exactly if it resolves into the folder", () => {
  const paths = pathsOf(["/a/b", "/a", "/c"], ["a", "b", "bb", ".", "..", "...", "*", "**"], ["/", "//"]);
  const isRight = (path) => covers("/a/b/**", path) === isWithin("/a/b", posix.resolve(path), "/");
  fc.assert(fc.property(paths, isRight), SETTINGS);
});

test.each([
  ["/a/**", "/a", posix],
  ["a/**", "/srv/here/a", posix],
  ["~/a/**", "/home/me/a", posix],
  ["C:\\a\\**", "C:\\a", win32],
])("a path that %s covers lies in %s, however a server reads it", (glob, folder, { resolve, sep }) => {
  const starts = ["/a", "a", "~", "~/a", "C:", "C:\\a", "D:", ".", " /a", "b"];
  const paths = pathsOf(starts, ["a", "~", "C:", ".", "..", "..", "%2e%2e", ".. "], ["/", "/", "//", "\\", "%2f"]);
  const readings = [(path) => path, (path) => path.trim(), (path) => path.replaceAll("\\", "/"), decodeURIComponent];
  let covered = 0;
  const isSafe = (path) => {
    if (!covers(glob, path)) return true;
    covered++;
    const expanded = readings.map((read) => read(path).replace(/^~(?=\/|$)/, "/home/me"));
    return expanded.every((each) => isWithin(folder, resolve("/srv/here", each), sep));
  };
  fc.assert(fc.property(paths, isSafe), SETTINGS);
  expect(covered).toBeGreaterThan(30);
});
