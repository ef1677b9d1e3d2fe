# Needs an image with highbeam, the ConfigMap highbeam-nightly with nightly.yaml, and a volume
# claim for the data. Drop the claim if every path is in a bucket.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: highbeam-nightly
spec:
  schedule: "0 5 * * *"
  timeZone: Etc/UTC  # Keep it that of `timezone` in nightly.yaml.
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 43200
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 7
  jobTemplate:
    spec:
      activeDeadlineSeconds: 21600
      backoffLimit: 2
      # A crash is tried again, and skips the models that are done. A verdict is final.
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes:
              containerName: nightly
              operator: In
              values: [2, 3, 4]
      template:
        spec:
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            fsGroup: 1000
          containers:
            - name: nightly
              image: registry.example.com/highbeam:0.1.0
              command: [highbeam, nightly, /etc/highbeam/nightly.yaml]
              env:
                - {name: HOME, value: /tmp}
              resources:
                requests: {cpu: "4", memory: 8Gi}
                # Without a limit on CPU, a run would use every core of the node.
                limits: {cpu: "4", memory: 8Gi}
              securityContext:
                allowPrivilegeEscalation: false
              volumeMounts:
                - {name: config, mountPath: /etc/highbeam, readOnly: true}
                - {name: data, mountPath: /data}
          volumes:
            - name: config
              configMap: {name: highbeam-nightly}
            - name: data
              persistentVolumeClaim: {claimName: highbeam-data}
