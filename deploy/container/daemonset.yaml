# One arrayd on each GPU node. It claims one GPU; other pods reach that through its socket, as
# client-pod.yaml shows. Set both images to where you pushed the Containerfile's result.
apiVersion: v1
kind: ConfigMap
metadata:
  name: arrayd
data:
  arrayd.conf: |
    [daemon]
    # A pod that was given no GPU must fail, and not run on the CPU.
    device = cuda

    # Host arrays count against this pod's memory limit.
    [limits]
    host-memory = 8G
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: arrayd
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: arrayd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: arrayd}
    spec:
      nodeSelector: {nvidia.com/gpu.present: "true"}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      automountServiceAccountToken: false
      enableServiceLinks: false
      initContainers:
        # The kubelet makes these directories as root.
        - name: own-directories
          image: arrayd:0.1.0
          command: [chown, "arrayd:arrayd", /run/arrayd, /var/lib/arrayd]
          securityContext:
            runAsUser: 0
            capabilities: {drop: [ALL], add: [CHOWN]}
          volumeMounts:
            - {name: socket, mountPath: /run/arrayd}
            - {name: state, mountPath: /var/lib/arrayd}
      containers:
        - name: arrayd
          image: arrayd:0.1.0
          resources:
            requests: {cpu: "1"}
            limits: {nvidia.com/gpu: "1", memory: 12Gi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          readinessProbe:
            exec:
              command: [arrayctl, --socket, /run/arrayd/gpu0.sock, info]
            timeoutSeconds: 5
          volumeMounts:
            - {name: socket, mountPath: /run/arrayd}
            - {name: state, mountPath: /var/lib/arrayd}
            - {name: settings, mountPath: /etc/arrayd, readOnly: true}
      volumes:
        - name: socket
          hostPath: {path: /run/arrayd, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: /var/lib/arrayd, type: DirectoryOrCreate}
        - name: settings
          configMap: {name: arrayd}
