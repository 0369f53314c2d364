import {
  AlertOutlined,
  ApartmentOutlined,
  ApiOutlined,
  AuditOutlined,
  BarChartOutlined,
  BellOutlined,
  DashboardOutlined,
  HistoryOutlined,
  InboxOutlined,
  KeyOutlined,
  SendOutlined,
  ThunderboltOutlined,
  UnorderedListOutlined,
} from '@ant-design/icons';
import type { ComponentType } from 'react';
import { t } from '../language.ts';
import { Access } from '../pages/access/Access.tsx';
import { Attention } from '../pages/attention/Attention.tsx';
import { Automations } from '../pages/automations/Automations.tsx';
import { Connectors } from '../pages/connectors/Connectors.tsx';
import { Approvals } from '../pages/events/Approvals.tsx';
import { Events } from '../pages/events/Events.tsx';
import { Inbox } from '../pages/inbox/Inbox.tsx';
import { Jobs } from '../pages/jobs/Jobs.tsx';
import { Notifications } from '../pages/notifications/Notifications.tsx';
import { Overview } from '../pages/overview/Overview.tsx';
import { Reports } from '../pages/reports/Reports.tsx';
import { Sources } from '../pages/sources/Sources.tsx';
import { Subscriptions } from '../pages/subscriptions/Subscriptions.tsx';
import type { Permission } from '../types.ts';

export const ENGINE = t('Workflow engine', '工作流引擎');
export const OPERATIONS = t('Operations & integrations', '运维与集成');

export interface PageEntry {
  path: string;
  title: string;
  /** The menu headings above the page. */
  section: string[];
  Icon: ComponentType<{ 'aria-hidden': boolean }>;
  Content: ComponentType;
  /** Any one of these shows the page. `user` is a token that names a user. */
  needs: (Permission | 'user')[];
}

const operations = [ENGINE, OPERATIONS];

export const PAGES: PageEntry[] = [
  {
    path: '/overview',
    title: t('Overview', '概览'),
    section: [],
    Icon: DashboardOutlined,
    Content: Overview,
    needs: ['workflow:job:view'],
  },
  {
    path: '/attention',
    title: t('Needs attention', '待处理'),
    section: [],
    Icon: AlertOutlined,
    Content: Attention,
    needs: ['workflow:job:view'],
  },
  {
    path: '/approvals',
    title: t('Approvals', '审批单'),
    section: [],
    Icon: AuditOutlined,
    Content: Approvals,
    needs: ['workflow:event:view'],
  },
  {
    path: '/reports',
    title: t('Reports', '报表'),
    section: [],
    Icon: BarChartOutlined,
    Content: Reports,
    needs: ['workflow:report:view'],
  },
  {
    path: '/events',
    title: t('Events', '事件'),
    section: [],
    Icon: HistoryOutlined,
    Content: Events,
    needs: ['workflow:event:view'],
  },
  { path: '/inbox', title: t('Inbox', '我的消息'), section: [], Icon: InboxOutlined, Content: Inbox, needs: ['user'] },
  {
    path: '/sources',
    title: t('Sources', '事件源'),
    section: operations,
    Icon: ApartmentOutlined,
    Content: Sources,
    needs: ['workflow:source:view'],
  },
  {
    path: '/subscriptions',
    title: t('Event subscriptions', '事件订阅'),
    section: operations,
    Icon: SendOutlined,
    Content: Subscriptions,
    needs: ['workflow:event-subscription:view'],
  },
  {
    path: '/automations',
    title: t('Automations', '自动化'),
    section: operations,
    Icon: ThunderboltOutlined,
    Content: Automations,
    needs: ['workflow:automation:view'],
  },
  {
    path: '/connectors',
    title: t('Connectors', '连接器'),
    section: operations,
    Icon: ApiOutlined,
    Content: Connectors,
    needs: ['workflow:connector:view'],
  },
  {
    path: '/notifications',
    title: t('Notifications', '通知'),
    section: operations,
    Icon: BellOutlined,
    Content: Notifications,
    needs: ['workflow:notification:view', 'workflow:definition:view', 'workflow:alert:view'],
  },
  {
    path: '/jobs',
    title: t('Jobs', '作业'),
    section: operations,
    Icon: UnorderedListOutlined,
    Content: Jobs,
    needs: ['workflow:job:view'],
  },
  {
    path: '/access',
    title: t('Access', '访问控制'),
    section: operations,
    Icon: KeyOutlined,
    Content: Access,
    needs: ['workflow:key:view', 'workflow:audit:view'],
  },
];
