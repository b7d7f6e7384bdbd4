/** Finds what the reference would lack: a type in a signature must be exported, an export needs a comment, and whatever authors call needs an example. */

/** Authors call the methods of these interfaces. Those of the others, such as options, they write themselves. */
const CALLED = [
  'AdmissionContext',
  'Client',
  'Context',
  'ExternalCalls',
  'Fault',
  'FaultProxy',
  'Hold',
  'NodeScripts',
  'Operator',
  'Pods',
  'Reconciled',
  'RunningOperator',
  'Script',
  'SimulatedNode',
  'Store',
  'Subresource',
  'TestClock',
  'TestCluster',
  'TestOperator',
]

function omissionsOf({ summary, isCallable, examples }, label) {
  return [
    ...(summary ? [] : [`${label} has no doc comment.`]),
    ...(isCallable && examples.length === 0 ? [`${label} has no @example with a \`\`\`ts block.`] : []),
  ]
}

export function omissions(declarations) {
  // One entry point may use a type that another exports.
  const exported = new Set(declarations.flatMap(({ name, isExported }) => (isExported ? name : [])))
  const found = declarations.flatMap((declaration) => {
    const { name, file, isExported, members } = declaration
    const methods = CALLED.includes(name) ? members.filter(({ isCallable }) => isCallable) : []
    return [
      ...(exported.has(name)
        ? []
        : [`src/${file}.ts: ${name} is named by a public signature. Export it from an entry point.`]),
      ...(isExported ? omissionsOf(declaration, `src/${file}.ts: ${name}`) : []),
      ...methods.flatMap((method) => omissionsOf(method, `src/${file}.ts: ${name}.${method.name}`)),
    ]
  })
  return [...new Set(found)]
}
