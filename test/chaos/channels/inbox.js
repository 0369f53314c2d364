// In-app notifications, which each recipient reads at the end. They take no job of their own.
import { PEOPLE } from '../../support/approval.js';
import { apiClient } from '../../support/client.js';
import { listAll, tokenOf } from '../callers.js';
import { everyNotification } from '../events.js';
import { Observer } from '../observer.js';

export function openInbox() {
  const observer = new Observer();
  let anyWorker;

  return {
    name: 'inbox',
    observer,
    start(given) {
      anyWorker = given;
    },
    expected: everyNotification,
    async finish() {
      for (const userId of Object.values(PEOPLE)) {
        const api = apiClient(anyWorker().url, await tokenOf(userId));
        for (const { kind, instanceId } of await listAll(api, '/api/me/notifications')) {
          // Faults decide how many presses do not go through, and each of those leaves a notification.
          if (kind !== 'decision') observer.receive(`${instanceId} to ${userId}`);
        }
      }
    },
  };
}
