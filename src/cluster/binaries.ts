import { accessSync, constants } from 'node:fs'
import { delimiter, resolve } from 'node:path'
import { ConfigError } from '../resource/errors.ts'

export interface Binaries {
  readonly etcd: string
  readonly apiServer: string
  readonly controllerManager?: string
  readonly kubectl?: string
}

export async function findBinaries(): Promise<Binaries> {
  const folders = [process.env.KUBEBUILDER_ASSETS, ...(process.env.PATH ?? '').split(delimiter)].filter(Boolean)
  const find = (name: string): string | undefined =>
    folders
      .map((folder) => resolve(folder ?? '', name))
      .find((path) => {
        try {
          accessSync(path, constants.X_OK)
          return true
        } catch {
          return false
        }
      })
  const [etcd, apiServer] = [find('etcd'), find('kube-apiserver')]
  if (!etcd || !apiServer) throw new ConfigError('Cannot find etcd and kube-apiserver: put them on PATH.')
  return { etcd, apiServer, controllerManager: find('kube-controller-manager'), kubectl: find('kubectl') }
}
