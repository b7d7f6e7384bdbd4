package main

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const siteLabel = "bench.setpoint.dev/site"

// reconcileWebsite compares each child with the cached one, so a settled Website costs no request.
func reconcileWebsite(ctx context.Context, c client.Client, site *Website) error {
	labels := map[string]string{siteLabel: site.Name}
	keep := func(child client.Object, shape func()) error {
		child.SetNamespace(site.Namespace)
		child.SetName(site.Name)
		_, err := controllerutil.CreateOrUpdate(ctx, c, child, func() error {
			child.SetLabels(labels)
			shape()
			return ctrl.SetControllerReference(site, child, c.Scheme())
		})
		return err
	}

	page := &corev1.ConfigMap{}
	if err := keep(page, func() { page.Data = map[string]string{"index.html": site.Spec.Page} }); err != nil {
		return err
	}
	deployment := &appsv1.Deployment{}
	if err := keep(deployment, func() { shapeDeployment(&deployment.Spec, site, labels) }); err != nil {
		return err
	}
	service := &corev1.Service{}
	if err := keep(service, func() {
		service.Spec.Selector = labels
		service.Spec.Ports = []corev1.ServicePort{{Name: "http", Protocol: corev1.ProtocolTCP, Port: 80, TargetPort: intstr.FromInt32(8080)}}
	}); err != nil {
		return err
	}

	before := site.DeepCopyObject().(*Website)
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: "Progressing", ObservedGeneration: site.Generation}
	if deployment.Status.ObservedGeneration == deployment.Generation && deployment.Status.AvailableReplicas == site.Spec.Replicas {
		ready.Status, ready.Reason = metav1.ConditionTrue, "Reconciled"
	}
	changed := meta.SetStatusCondition(&site.Status.Conditions, ready)
	site.Status.URL, site.Status.ObservedGeneration = "http://"+site.Name, site.Generation
	if !changed && site.Status.URL == before.Status.URL {
		return nil
	}
	return c.Status().Patch(ctx, site, client.MergeFrom(before))
}

// shapeDeployment leaves the server's defaults in place, which would otherwise look like a change each time.
func shapeDeployment(spec *appsv1.DeploymentSpec, site *Website, labels map[string]string) {
	spec.Replicas = &site.Spec.Replicas
	spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
	spec.Template.Labels = labels
	pod := &spec.Template.Spec
	if len(pod.Containers) == 0 {
		pod.Containers = make([]corev1.Container, 1)
	}
	web := &pod.Containers[0]
	web.Name, web.Image = "web", site.Spec.Image
	web.Ports = []corev1.ContainerPort{{ContainerPort: 8080, Protocol: corev1.ProtocolTCP}}
	web.VolumeMounts = []corev1.VolumeMount{{Name: "page", MountPath: "/srv"}}
	mode := corev1.ConfigMapVolumeSourceDefaultMode
	source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: site.Name}, DefaultMode: &mode}
	pod.Volumes = []corev1.Volume{{Name: "page", VolumeSource: corev1.VolumeSource{ConfigMap: source}}}
}
