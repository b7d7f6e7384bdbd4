import { ConfigMap } from 'setpoint/kinds'
import { defineVerification } from 'setpoint/testing'

const page = 'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: hello-pages }\ndata: { index.html: Goodbye }\n'

export default defineVerification({
  scenarios: {
    shrink: {
      steps: {
        'drop all but the pages': (t) => t.patch(ConfigMap, 'hello-manifests', { data: { 'hello.yaml': page } }),
      },
    },
  },
})
