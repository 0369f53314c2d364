// A connector type for NATS JetStream. Load it with `zenith-bus serve --plugin <this folder>`.
import {
  brokerConnector,
  buildServerUrl,
  credential,
  hostnameField,
  Pool,
  portField,
  setting,
  text,
  z,
} from 'zenith-bus/connector';
import { signIn } from './session.js';

/** Tokens that are joined by dots, without wildcards. Those that begin with $ or _ are the server's own. */
const SUBJECT = /^(?![$_])[\w-]{1,64}(\.[\w-]{1,64}){0,15}$/;
const NOT_A_SUBJECT = text('must be a subject such as approvals.done', '须为主题名，例如 approvals.done');

const serverUrl = ({ host, port }) => buildServerUrl('nats', host, port);

export default brokerConnector({
  name: 'nats',
  label: 'NATS JetStream',
  urlLabel: text('Subject', '主题'),
  settings: {
    host: setting(hostnameField, text('Hostname', '服务器')),
    port: setting(portField.default(4222), text('Port', '端口')),
    token: credential(z.string().trim().max(1024).optional(), text('Token', '令牌')),
  },
  addresses: (config) => [{ field: 'config.host', url: serverUrl(config) }],
  refuseName: (subject) => !SUBJECT.test(subject) && NOT_A_SUBJECT,

  connect({ config, credentials }, dial) {
    const pool = new Pool(
      () => dial(serverUrl(config)),
      (socket) => signIn(socket, credentials.token),
    );
    return {
      publish: (message, { signal, start }) => pool.use(signal, (session) => session.publish(message, start)),
      check: ({ signal }) => pool.use(signal, (session) => session.check()),
      close: () => pool.close(),
    };
  },
});
