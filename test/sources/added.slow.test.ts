// A type of source from outside the package, made only of the public exports.
import { HostRefusal, orElse, setting, z } from '../../src/source.ts';
import { receiver } from '../support/bus.js';
import { CONNECTORS, SOURCES } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { itIsASource } from '../support/source-contract.js';

const describe = ({ id, amount, endedAt }) => ({
  id,
  title: 'Claim',
  initiatorId: 'ivy',
  formData: { amount },
  status: endedAt ? 'approved' : 'running',
});
const taskOf = ({ endedAt }) => ({
  id: 1,
  nodeKey: 'boss',
  assigneeId: 'bo',
  status: endedAt ? 'approved' : 'pending',
});

const claimsSource = {
  name: 'claims',
  label: 'Claims',
  settings: { pollMs: setting(z.int().default(50), 'Milliseconds between polls') },
  abilities: ({ pollMs }) => ({ writes: ['actOnTask'], pollMs }),
  open(_source, api) {
    const list = async (after) =>
      (await api.read('/')).filter((claim) => (claim.endedAt ?? claim.at) >= after).map(({ id }) => id);
    return {
      test: () => api.read('/').then(() => [{ name: 'connection' }]),
      watch: (connectedAt) => ({
        findChanges: async () => ({ instanceIds: await list(connectedAt), cursor: 0, hasMore: false }),
      }),
      listPast: async ({ since }) => ({ instanceIds: await list(since) }),
      listRecent: () => list(0),
      getInstance: (id) =>
        api.read(`/${id}`).then((claim) => ({ ...describe(claim), tasks: [taskOf(claim)] }), orElse(null, 404)),
      async readHistory(instanceId) {
        const claim = await api.read(`/${instanceId}`);
        const event = (type, at, fields) => ({ key: type, type, at, instanceId, definitionId: 'claim', ...fields });
        const open = { ...claim, endedAt: undefined };
        const began = [
          event('instance.created', claim.at, { instance: describe(open) }),
          event('task.created', claim.at, { task: taskOf(open) }),
        ];
        const ended = [
          event('task.approved', claim.endedAt, { task: taskOf(claim) }),
          event('instance.approved', claim.endedAt, { instance: describe(claim) }),
        ];
        return { events: claim.endedAt ? [...began, ...ended] : began };
      },
      async actOnTask({ instanceId, decision }, write) {
        if (decision !== 'approve') throw new HostRefusal('Claims are only approved');
        await api.post(`/${instanceId}`, {}, write);
      },
    };
  },
};

describeStore('a source of an added type', () => {
  async function start() {
    const claims = {};
    const finish = (id, isPast) => {
      claims[id].endedAt ??= Date.now() - (isPast ? 1000 : 0);
      return 204;
    };
    const server = await receiver(({ method, url }) =>
      method === 'POST' ? finish(url.slice(1)) : { body: claims[url.slice(1)] ?? Object.values(claims) },
    );
    return {
      approver: 'bo',
      pastMs: 60_000,
      finish,
      async connect(api, fields) {
        const { id: connectorId } = await api.post(CONNECTORS, {
          name: 'n',
          code: 'n',
          type: 'http',
          config: { baseUrl: server.url },
        });
        return api.post(SOURCES, { name: 'n', type: 'claims', connectorId, ...fields });
      },
      submit(amount, isPast) {
        claims[`c${amount}`] = { id: `c${amount}`, amount, at: Date.now() - (isPast ? 2000 : 0) };
        return `c${amount}`;
      },
      decisionOn: (id) => taskOf(claims[id]).status,
      breakDown: () => Object.assign(server, { answer: () => 502 }),
    };
  }
  itIsASource(start, () => ({ sourceTypes: [claimsSource] }));
});
