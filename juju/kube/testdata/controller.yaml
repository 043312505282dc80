# What a bootstrap leaves in a cluster, as far as this package looks at it.
apiVersion: v1
kind: Namespace
metadata:
  name: controller-k8s
  labels: {model.juju.is/name: controller}
  annotations: {controller.juju.is/id: lab-uuid}
---
apiVersion: v1
kind: Service
metadata:
  name: controller-service
  namespace: controller-k8s
  annotations: {controller.juju.is/id: lab-uuid}
spec:
  selector: {app.kubernetes.io/name: controller}
  ports:
    - {name: ssh-server, port: 17022}
    - {name: api-server, port: 17070}
---
apiVersion: v1
kind: Pod
metadata:
  name: controller-0
  namespace: controller-k8s
  labels: {app.kubernetes.io/name: controller}
spec:
  containers: [{name: api-server, image: jujud-operator}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: controller-proxy, namespace: controller-k8s}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: controller-proxy, namespace: controller-k8s}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [services], verbs: [get]}
  - {apiGroups: [""], resources: [pods/portforward], verbs: [create, get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: controller-proxy, namespace: controller-k8s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: controller-proxy}
subjects: [{kind: ServiceAccount, name: controller-proxy, namespace: controller-k8s}]
