import { defineKind } from 'setpoint'
import { z } from 'zod'

export const Website = defineKind({
  group: 'bench.setpoint.dev',
  version: 'v1',
  kind: 'Website',
  spec: z.object({ image: z.string(), replicas: z.int().min(0), page: z.string() }),
  status: z.object({ url: z.string() }),
})
