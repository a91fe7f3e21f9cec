# Founds the cluster, on the volume that the first pod of prefix a will get. Create it once,
# before the others. No pod founds one by itself, so a lost volume cannot become a second cluster.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data-shortring-a-0
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 20Gi}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: shortring-found
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      enableServiceLinks: false # their SHORTRING_… variables could be taken for flags
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: init
          image: shortring:local
          args: [init, --data=/data, --secret-file=/secret/cluster-secret]
          env:
            - name: SHORTRING_ADMIN_TOKEN
              valueFrom: {secretKeyRef: {name: shortring, key: admin-token}}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secret, mountPath: /secret, readOnly: true}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: data-shortring-a-0}
        - name: secret
          secret:
            secretName: shortring
            defaultMode: 0440
            items: [{key: cluster-secret, path: cluster-secret}]
