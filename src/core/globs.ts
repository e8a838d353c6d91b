import picomatch from "picomatch";

/** Globs over names, in which `*` spans `/` and `.` like any other character. */
export function nameMatcher(globs: readonly string[]): (name: string) => boolean {
  const matches = picomatch([...globs], { bash: true, dot: true, nonegate: true });
  return (name) => globs.includes(name) || matches(name);
}

export function isGlob(pattern: string): boolean {
  return /[*?{[]/.test(pattern);
}
