import type { IContainer } from 'kubernetes-models/v1/Container'
import type { IEnvVar } from 'kubernetes-models/v1/EnvVar'
import type { IPodSpec } from 'kubernetes-models/v1/PodSpec'
import type { IPodTemplateSpec } from 'kubernetes-models/v1/PodTemplateSpec'
import type { IProbe } from 'kubernetes-models/v1/Probe'
import type { IVolume } from 'kubernetes-models/v1/Volume'
import type { Frozen } from '../resource/object.ts'

/** A container of a pod. */
export type Container = Frozen<IContainer>

/** An environment variable of a container. */
export type EnvVar = Frozen<IEnvVar>

/** The `spec` of a pod. */
export type PodSpec = Frozen<IPodSpec>

/** The `template` of a workload. */
export type PodTemplateSpec = Frozen<IPodTemplateSpec>

/** A health check of a container. */
export type Probe = Frozen<IProbe>

/** A volume of a pod. */
export type Volume = Frozen<IVolume>
