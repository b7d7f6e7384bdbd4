/** Which of Kubernetes' types get a schema, and where a CRD must differ from what the API server publishes. */

/** The OpenAPI documents that hold the types. */
export const documents = ['api/v1', 'apis/apps/v1', 'apis/batch/v1', 'apis/policy/v1']

/** The types that `setpoint/schemas` exports. Those that they refer to are generated too. */
export const exported = `
  JobTemplateSpec JobSpec PodTemplateSpec PodSpec ObjectMeta
  Container ContainerPort EnvVar EnvVarSource EnvFromSource Lifecycle Probe ResourceRequirements
  SecurityContext PodSecurityContext PodDNSConfig HostAlias
  Affinity NodeAffinity PodAffinity PodAntiAffinity NodeSelector Toleration TopologySpreadConstraint
  Volume VolumeMount EmptyDirVolumeSource PersistentVolumeClaimSpec PersistentVolumeClaimTemplate VolumeResourceRequirements
  LocalObjectReference ObjectReference SecretReference TypedLocalObjectReference TypedObjectReference
  ConfigMapKeySelector SecretKeySelector
  ServiceSpec ServicePort DeploymentStrategy StatefulSetUpdateStrategy PodDisruptionBudgetSpec`
  .trim()
  .split(/\s+/)

const text = { type: 'string' }

/** Changes to the published types, by name. Each function edits a copy. */
export const corrections = {
  // The other fields are the server's to set, and mean nothing in a template.
  ObjectMeta(type) {
    const kept = ['annotations', 'creationTimestamp', 'finalizers', 'generateName', 'labels', 'name', 'namespace']
    type.properties = Object.fromEntries(kept.map((name) => [name, type.properties[name]]))
  },
  PodSpec({ properties }) {
    // They can only be added to a running pod, and their schema is a fifth of a pod's.
    properties.ephemeralContainers = { type: 'array', maxItems: 0 }
    // Kubernetes 1.36 has it. A CRD prunes what it does not name, so later releases' fields are named in advance.
    properties.schedulingGroup ??= { type: 'object', properties: { podGroupName: text } }
  },
  PodCertificateProjection({ properties }) {
    properties.userAnnotations ??= { type: 'object', additionalProperties: text }
  },
  Toleration({ properties: { operator } }) {
    operator.enum = [...new Set([...operator.enum, 'Gt', 'Lt'])]
  },
  // The list of signals is long, and the API server checks it only behind a feature gate.
  Lifecycle({ properties }) {
    properties.stopSignal = text
  },
  // These two are published as required, and the API server accepts objects without them.
  PodFailurePolicyOnPodConditionsPattern(type) {
    type.required = ['type']
    delete type.properties.status.default
  },
  PreferredSchedulingTerm(type) {
    type.required = ['weight']
  },
  // CRDs made by controller-gen lack these two defaults, and a new default would change their stored objects.
  AzureDiskVolumeSource({ properties }) {
    delete properties.cachingMode.default
    delete properties.kind.default
  },
  // In Go these embed LocalObjectReference, so controller-gen makes them atomic, and stored field sets depend on that.
  ...Object.fromEntries(
    ['ConfigMapEnvSource', 'ConfigMapProjection', 'ConfigMapVolumeSource', 'SecretEnvSource', 'SecretProjection'].map(
      (name) => [name, (type) => (type['x-kubernetes-map-type'] = 'atomic')],
    ),
  ),
}
