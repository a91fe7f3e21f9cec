# This Job founds the cluster, on the volume that the first pod of prefix a will use. Create it once, before you apply
# the manifests in cluster/. No pod founds a cluster by itself, so a pod that has lost its volume cannot start a second
# cluster.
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
      # Service links would add SHORTRING_… variables, which shortring could mistake for flags.
      enableServiceLinks: false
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
