# A pod that uses the node's GPU and claims none. Its image needs libarrayd, and no CUDA.
apiVersion: v1
kind: Pod
metadata:
  name: arrayd-doctor
spec:
  restartPolicy: Never
  nodeSelector: {nvidia.com/gpu.present: "true"}
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  containers:
    - name: doctor
      image: arrayd:0.1.0
      command: [arrayctl, doctor]
      # Names and quotas go by this number, so pods that share it are one user.
      securityContext: {runAsUser: 1000}
      env:
        # Without this, a missing socket would make the library start a daemon in the pod.
        - {name: ARRAYD_SOCKET, value: /run/arrayd/gpu0.sock}
      volumeMounts:
        # The directory, because a daemon that restarts makes a new socket.
        - {name: arrayd, mountPath: /run/arrayd, readOnly: true}
  volumes:
    - name: arrayd
      hostPath: {path: /run/arrayd, type: Directory}
