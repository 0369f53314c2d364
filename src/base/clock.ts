let [wall, uptime, steady] = [Date.now(), performance.now(), Date.now()];

/**
 * Milliseconds that never seem to pass more slowly than they do. The wall clock can be set back, and the process's
 * own stands still while its machine is suspended, so this moves on by the greater of their steps.
 */
export function steadyNow(): number {
  const [nextWall, nextUptime] = [Date.now(), performance.now()];
  const [byWall, byUptime] = [nextWall - wall, nextUptime - uptime];
  // The wall clock counts whole milliseconds, and rounding alone must not put it ahead.
  steady += byWall > byUptime + 1 ? byWall : byUptime;
  [wall, uptime] = [nextWall, nextUptime];
  return steady;
}
