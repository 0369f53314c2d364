import type { Core } from '../core.ts';
import type { Feature } from '../feature.ts';
import type { PolicyResource } from './admin/policy-routes.ts';
import { policyResource, policyRoutes } from './admin/policy-routes.ts';
import { preferenceRoutes } from './admin/preference-routes.ts';
import { recipientRoutes } from './admin/routes.ts';
import { botRoutes, botRoutesUsing } from './bots/bot-routes.ts';
import { renewalLoop } from './chat/renewal.ts';
import { cardSubscriber } from './chat/subscriber.ts';
import { chatUpdateJobType } from './chat/updates.ts';
import { chatCallbackRoutes } from './decisions/chat-callback.ts';
import { decisionJobType } from './decisions/decision-job.ts';
import { cardRoutes } from './decisions/routes.ts';
import { parkedDecisionLoop } from './decisions/settle-parked.ts';
import { policiesUsing } from './directory/policy.ts';
import { deleteOldPushes } from './inbox/pushes.ts';
import { inboxRoutes } from './inbox/routes.ts';
import { Sockets } from './inbox/sockets.ts';
import { websocketSubscriber } from './inbox/subscriber.ts';
import { messageJobType } from './message-job.ts';
import { digestLoop } from './notices/digests.ts';
import { notificationLogRoute } from './notices/log.ts';
import { reminderLoop } from './notices/reminders.ts';
import { smsTemplateRoutes, smsTemplatesUsing } from './notices/sms-templates.ts';
import { notificationSubscriber } from './notices/subscriber.ts';
import { notificationTemplateRoutes } from './notices/template-routes.ts';
export interface People extends Feature {
  sockets: Sockets;
  policy: PolicyResource;
}

export function peopleFeature(core: Core): People {
  const { db, apiDb, intakeDb, worker, host, destinations, settings, timeZone, now, log } = core;
  const cards = { appLink: settings.appLink, canAct: host.offers('actOnTask') };
  const notifying = { appLink: settings.appLink, timeZone, now };
  const pressing = { db: apiDb, worker, settings: cards, hostRules: settings };
  const sockets = new Sockets(intakeDb, core.store.signals, core.authenticate, settings, log);
  const policy = policyResource(notifying);
  return {
    sockets,
    policy,
    subscribers: [websocketSubscriber, notificationSubscriber(notifying), cardSubscriber(cards)],
    jobTypes: [
      messageJobType(db, destinations, notifying),
      chatUpdateJobType(db, destinations),
      decisionJobType(db, host, core.reader, cards, settings.deliveryTimeoutMs),
    ],
    loops: [
      reminderLoop(db, notifying, log),
      digestLoop(db, notifying, log),
      renewalLoop(db, log),
      parkedDecisionLoop(core.ledger, log),
    ],
    sweeps: [deleteOldPushes],
    connectorUsers: [policiesUsing, smsTemplatesUsing, botRoutesUsing],
    routes: [
      ...recipientRoutes(core.apiLedger),
      ...policyRoutes(apiDb, policy),
      ...notificationTemplateRoutes(apiDb, timeZone),
      ...smsTemplateRoutes(apiDb),
      ...botRoutes.routes(apiDb),
      notificationLogRoute(apiDb),
      ...inboxRoutes(apiDb),
      ...preferenceRoutes(apiDb, notifying),
      ...cardRoutes(pressing),
      // A vendor waits only seconds, so slow reports must not hold its connection.
      ...chatCallbackRoutes({ ...pressing, db: intakeDb }, core.cipher),
    ],
    start: () => sockets.start(),
    drain: () => sockets.stop(),
  };
}
