import type { Context } from 'hono';
import type { Authenticate } from '../access/authenticate.ts';
import { type Caller, can, NO_TENANT } from '../api/caller.ts';
import type { Route } from '../api/route.ts';
import { validate } from '../api/validate.ts';
import { forbidden } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { parseExact } from '../json/parse.ts';
import { MAX_BODY_BYTES, readBody } from './body.ts';
import { readQuery } from './query.ts';
import { localeOf, successResponse } from './responses.ts';

const NOBODY: Caller = { name: 'anonymous', platform: false, tenantId: NO_TENANT, permissions: [] };

/** Access is decided first, so that a stranger's body is never read. */
export async function serveRoute(route: Route, { req }: Context, authenticate: Authenticate): Promise<Response> {
  const token = /^Bearer\s+(\S+)\s*$/i.exec(req.header('authorization') ?? '')?.[1];
  const caller = route.access === 'public' ? NOBODY : await authenticate(token);
  checkAccess(route, caller);

  const params = route.params ? validate(route.params, req.param()) : {};
  const query = route.query ? readQuery(route.query, req.query()) : {};
  const source = route.body ? await readBody(req.raw, route.rawBodyBytes ?? MAX_BODY_BYTES) : '';
  const body = route.body && !route.rawBodyBytes && validate(route.body, source.trim() ? parseExact(source) : {});

  const result = await route.handle({ caller, locale: localeOf(req.raw), params, query, body, source });
  return result instanceof Response ? result : successResponse(route.reply.parse(result));
}

function checkAccess({ access }: Route, caller: Caller): void {
  if (access === 'public' || access === 'authenticated') return;
  if (access === 'platform') {
    if (caller.platform) return;
    throw forbidden(text('This needs a platform key.', '此操作需要平台密钥。'));
  }
  if (access === 'user') {
    if (caller.userId !== undefined) return;
    throw forbidden(text('This needs the token of a user, with a "sub" claim.', '此操作需要带有 sub 声明的用户令牌。'));
  }
  if (!can(caller, access)) {
    throw forbidden(text(`This needs the permission ${access}.`, `此操作需要 ${access} 权限。`));
  }
}
