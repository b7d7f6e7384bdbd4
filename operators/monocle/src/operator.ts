import { defineOperator } from 'setpoint'
import { backupController } from './backup/controller.ts'
import { scheduleController } from './backup/schedule.ts'
import { monocleController } from './controller.ts'
import { metrics } from './metrics.ts'

export default defineOperator({
  name: 'monocle-operator',
  controllers: [monocleController, scheduleController, backupController],
  metrics,
  // The Go operator's Lease, so that the two never both lead.
  leaderElectionId: '0a3d6799.monocle.change-metrics.io',
  // OpenShift asks for this before a Route may name its host.
  permissions: [{ apiGroups: ['route.openshift.io'], resources: ['routes/custom-host'], verbs: ['create', 'update'] }],
  // A selector is immutable, and this is the one that existing installs have.
  deployment({ spec }) {
    if (spec) spec.selector = { matchLabels: { 'control-plane': 'controller-manager' } }
  },
})
