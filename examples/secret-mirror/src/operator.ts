import { defineOperator } from 'setpoint'
import { secretMirrorController } from './controller.ts'

export default defineOperator({
  name: 'secret-mirror',
  controllers: [secretMirrorController],
  // A selector is immutable, and this is the one that existing installs have.
  deployment({ spec }) {
    if (spec) spec.selector = { matchLabels: { 'control-plane': 'controller-manager' } }
  },
})
