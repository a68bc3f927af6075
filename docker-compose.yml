# A standalone Spark cluster and a job that runs on it: docker compose run --rm --build submit

x-spark: &spark
  build:
    context: .
    target: standalone
  volumes:
    - data:/data
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-checks: &checks
  interval: 5s
  timeout: 5s
  retries: 6
  start_period: 30s

services:
  spark-master:
    <<: *spark
    command: spark-class org.apache.spark.deploy.master.Master --host spark-master --port 7077 --webui-port 8080
    environment:
      # The REST port runs anyone's code, with no password.
      SPARK_MASTER_OPTS: -Dspark.master.rest.enabled=false
    ports:
      - 127.0.0.1:8080:8080
    healthcheck:
      <<: *checks
      test:
        - CMD
        - python
        - -c
        - import json, urllib.request as web; assert json.load(web.urlopen("http://spark-master:8080/json/"))["status"] == "ALIVE"

  spark-worker:
    <<: *spark
    command: >-
      spark-class org.apache.spark.deploy.worker.Worker spark://spark-master:7077 --webui-port 8081
      --cores ${WORKER_CORES:-1} --memory ${EXECUTOR_MEMORY:-1g} --work-dir /home/spark/work
    environment:
      SPARK_WORKER_OPTS: -Dspark.worker.cleanup.enabled=true
    deploy:
      replicas: ${WORKERS:-2}
    depends_on:
      spark-master:
        condition: service_healthy
    healthcheck:
      <<: *checks
      test:
        - CMD
        - python
        - -c
        - import json, urllib.request as web; assert json.load(web.urlopen("http://localhost:8081/json/"))["masterurl"]

  submit:
    <<: *spark
    entrypoint: >-
      tini -- spark-submit --master spark://spark-master:7077 --executor-memory ${EXECUTOR_MEMORY:-1g}
      /opt/kmeans-spark/jobs/kmeans.py
    command: fit /data/sports.csv -k 3 --output /data/sports-clusters --overwrite
    depends_on:
      spark-worker:
        condition: service_healthy

volumes:
  data:

networks:
  default:
    # The default name has an underscore, which Spark refuses in a host name.
    name: kmeans-spark
