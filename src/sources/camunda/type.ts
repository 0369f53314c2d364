import type { SourceType } from '../type.ts';
import { Camunda } from './engine.ts';
import { type CamundaConfig, camundaSettings } from './settings.ts';

export const camundaSource: SourceType<CamundaConfig> = {
  name: 'camunda7',
  label: 'Camunda 7',
  settings: camundaSettings,
  abilities: ({ appUrl, pollSec }) => ({
    writes: ['actOnTask', 'startWorkflow', 'updateField'],
    links: appUrl ? { task: `${appUrl.replace(/\/+$/, '')}/app/tasklist/default/#/?task={taskId}` } : {},
    pollMs: pollSec * 1000,
  }),
  open: ({ config }, api) => new Camunda(config, api),
};
