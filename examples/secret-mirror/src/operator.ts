import { defineOperator } from 'setpoint'
import { secretMirrorController } from './controller.ts'

export default defineOperator({
  name: 'secret-mirror',
  controllers: [secretMirrorController],
})
