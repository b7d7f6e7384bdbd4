import { defineMutator, isLabelValue, type Webhook } from 'setpoint'
import { Issue } from './issue.ts'

/** A status such as "in progress" cannot be a label's value, so that issue goes without. */
export function statusLabel(status: string): string | undefined {
  return isLabelValue(status) ? status : undefined
}

/** Keeps the label `status` equal to `spec.status`, so that `kubectl get issues -l status=open` works. */
export const labelByStatus: Webhook = defineMutator(Issue, {
  mutate({ metadata, spec }) {
    const status = statusLabel(spec.status)
    if (status === undefined) delete metadata.labels?.status
    else metadata.labels = { ...metadata.labels, status }
  },
})
