# Cluster every night with the Kubeflow Spark Operator.
# Image: docker build --target kubernetes --tag kmeans-spark:kubernetes .
# Data: a ReadWriteMany claim named kmeans-data, which uid 185 can write to.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: ScheduledSparkApplication
metadata:
  name: kmeans-nightly
spec:
  schedule: "0 2 * * *"
  concurrencyPolicy: Forbid
  template:
    type: Python
    pythonVersion: "3"
    mode: cluster
    sparkVersion: 4.3.0
    image: kmeans-spark:kubernetes
    mainApplicationFile: local:///opt/kmeans-spark/jobs/kmeans.py
    arguments: [fit, --config, /opt/kmeans-spark/jobs/nightly.toml]
    restartPolicy:
      # A retry is the same command, so it resumes from the last checkpoint.
      type: OnFailure
      onFailureRetries: 2
      onFailureRetryInterval: 300
      onSubmissionFailureRetries: 2
      onSubmissionFailureRetryInterval: 60
    volumes:
      - name: data
        persistentVolumeClaim:
          claimName: kmeans-data
    driver:
      cores: 1
      memory: 1g
      memoryOverhead: 2g
      serviceAccount: spark-operator-spark
      volumeMounts:
        - name: data
          mountPath: /data
    executor:
      instances: 2
      cores: 2
      memory: 2g
      # The points and the Python workers live outside the JVM's heap.
      memoryOverhead: 4g
      volumeMounts:
        - name: data
          mountPath: /data
