# One image for the master, the workers and the driver, so that all of them run the same Python.
ARG SPARK_VERSION=4.3.0

FROM python:3.11-slim-bookworm AS standalone
ARG SPARK_VERSION

RUN apt-get update \
    && apt-get install --yes --no-install-recommends openjdk-17-jre-headless procps tini \
    && rm -rf /var/lib/apt/lists/*

# Spark is by far the largest layer, so it comes before anything that changes.
RUN pip install --no-cache-dir "pyspark==${SPARK_VERSION}" \
    && ln -s "$(find_spark_home.py)" /opt/spark
ENV SPARK_HOME=/opt/spark

COPY . /opt/kmeans-spark
RUN pip install --no-cache-dir --constraint /opt/kmeans-spark/constraints/libraries.txt /opt/kmeans-spark \
    && python -I -m kmeans_spark.precompile \
    && useradd --uid 185 --create-home spark \
    && install --directory --owner spark /data \
    && install --owner spark --mode 644 /opt/kmeans-spark/data/sports.csv /data/

ENV PYSPARK_PYTHON=/usr/local/bin/python
USER 185
WORKDIR /home/spark
ENTRYPOINT ["tini", "--"]
CMD ["kmeans-spark", "demo"]

FROM apache/spark:${SPARK_VERSION} AS official

# Kubernetes starts drivers and executors through Spark's own script, which the pip package lacks.
FROM standalone AS kubernetes
COPY --from=official /opt/entrypoint.sh /opt/entrypoint.sh
ENTRYPOINT ["/opt/entrypoint.sh"]

# The last stage is what a plain `docker build` gives.
FROM standalone
