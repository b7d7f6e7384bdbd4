import { defineOperator } from 'setpoint'
import { databases } from './controller.ts'

export default defineOperator({ name: 'database', controllers: [databases] })
