// A channel is one way out of the bus, with an observer at its far end. It has:
//
//   name, observer
//   start(anyWorker)    configures the bus, and begins to observe
//   expected(accepted)  `{key, after}` for all that should arrive, once that many events are accepted
//
// and where it needs them:
//
//   settings            for the workers' environment
//   faults              that befall it alone
//   movesBy             how many must arrive between two of those, if not two batches
//   latestEvent         the number of the newest event that has arrived, which publishing stays close to
//   afterBatch()        adds work of its own, at the pace of publishing
//   isBusy()            whether it will yet give the bus more work
//   finish()            observes the rest, once the bus has drained
//   jobs()              which of the ledger's jobs are its own: see ledger.js
//   rules               how it differs from a plain webhook: see check.js
//   close()
import { findProgram } from '../../support/programs.js';
import { openAutomation } from './automation.js';
import { openBroker } from './broker.js';
import { openDecisions } from './decisions.js';
import { openFeed } from './feed.js';
import { openInbox } from './inbox.js';
import { openMail } from './mail.js';
import { openPayments } from './payments.js';
import { openSource } from './source.js';
import { openWebhook, webhookProfiles } from './webhooks.js';

/** The first is a steady webhook. */
export function channelOpeners({ broker, steadyWebhooks = 1 }) {
  return [
    ...webhookProfiles(steadyWebhooks).map((profile) => (seed) => openWebhook(profile, seed)),
    ...(broker ? [openBroker] : []),
    openFeed,
    openAutomation,
    openInbox,
    openMail,
    openDecisions,
    openSource,
    ...(findProgram('initdb') ? [openPayments] : []),
  ];
}
