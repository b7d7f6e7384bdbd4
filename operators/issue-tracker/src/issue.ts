import { defineKind } from 'setpoint'
import { z } from 'zod'

export const Issue = defineKind({
  group: 'issuetrackerproject.ext.grafana.com',
  version: 'v1',
  kind: 'Issue',
  description: 'A piece of work to track.',
  spec: z.object({
    title: z.string().describe('A short summary. It must not be blank.'),
    description: z.string().describe('The details.'),
    status: z.string().describe('Any text, such as "open" or "closed".'),
  }),
  status: z.object({
    processedTimestamp: z.iso.datetime({ offset: true }).describe('When the operator last handled the issue.'),
  }),
  columns: [
    { name: 'Title', jsonPath: '.spec.title' },
    { name: 'Status', jsonPath: '.spec.status' },
  ],
})
