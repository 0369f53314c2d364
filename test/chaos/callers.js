// What the host, consumers and people share as callers of a bus whose workers come and go.
import { setTimeout as sleep } from 'node:timers/promises';
import { SignJWT } from 'jose';

export const JWT_SECRET = 'jwt-secret-for-campaigns-0123456789';

export function tokenOf(userId, tenantId) {
  return new SignJWT({ sub: String(userId), tenantId })
    .setProtectedHeader({ alg: 'HS256' })
    .setExpirationTime('1d')
    .sign(Buffer.from(JWT_SECRET));
}

/** Gives undefined if the call fails or takes long, as it does at a frozen worker. */
export function unlessLost(call, timeoutMs = 1500) {
  return Promise.race([call.catch(() => undefined), sleep(timeoutMs, undefined, { ref: false })]);
}

/** Runs `step` again and again. Gives the function that stops it. A step that throws is printed, and is the last. */
export function keepDoing(step, pauseMs) {
  let isStopped = false;
  const loop = async () => {
    while (!isStopped) await step().then(() => sleep(pauseMs));
  };
  const ended = loop().catch(console.error);
  return () => {
    isStopped = true;
    return ended;
  };
}

export async function listAll(api, path, filters) {
  const [all, pageSize] = [[], 200];
  for (let page = 1; ; page += 1) {
    all.push(...(await api.list(path, { ...filters, page, pageSize })));
    if (all.length < page * pageSize) return all;
  }
}
