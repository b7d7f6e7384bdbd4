/**
 * The sections of each entry point's page, in order, with the source files whose declarations each holds.
 * The one without a pattern takes all the rest.
 */
export const TOPICS = {
  setpoint: [
    ['Kinds', /^resource\/(define-kind|kind|conditions)$|^schema\//],
    [
      'Controllers and watchers',
      /^controller\/(api\/(define-|declaration|uses|pod-access|next-step|runtime-kinds)|runtime-kinds)|^resource\/.*error/,
    ],
    ['The reconcile context', /^controller\/api\/context$/],
    ['Outside systems', /^controller\/(api\/)?external/],
    ['Services', /^services\//],
    ['Webhooks', /^webhook\//],
    ['Operators', /^(operator|manifests|telemetry)\/|count-objects|permission/],
    ['Middleware and reports', /^controller\/api\/(middleware|report)$/],
    ['Objects, names and times'],
  ],
  client: [
    ['Requests', /^client\/(api|connect|config)/],
    ['Stores', /^client\/store/],
    ['Exec, logs and port-forward', /^client\/streams\//],
    ['Errors', /errors$/],
  ],
  testing: [
    ['An operator under test'],
    ['The simulated node', /node|^testing\/scripts$/],
    ['Faults', /^testing\/proxy\//],
    ['Unit tests', /^testing\/once\//],
    ['Finding bugs', /^verify\//],
  ],
}
