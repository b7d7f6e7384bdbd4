import { defineKind } from 'setpoint'
import { z } from 'zod'
import { GADGETS } from '../../protocol.ts'

const amounts = z.object({ cpu: z.string(), memory: z.string() })

export const Gadget = defineKind({
  ...GADGETS,
  spec: z.object({
    image: z.string(),
    host: z.string(),
    replicas: z.int().min(0),
    env: z.array(z.object({ name: z.string(), value: z.string() })),
    ports: z.array(z.object({ name: z.string(), port: z.int() })),
    resources: z.object({ requests: amounts, limits: amounts }),
    storage: z.object({ size: z.string(), className: z.string() }),
  }),
  status: z.object({ stamp: z.int() }),
})
