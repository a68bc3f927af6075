"""S3 through hadoop-aws, served by moto. Arrow's own client puts the input there and fetches the results."""

import pytest
from pyarrow import fs

from tests.cluster.customers import FIT, NEW, OLD, best_centroids, check_fit, check_labels
from tests.cluster.processes import PARTS, SCRIPTS, Process, Submitter, is_listening

PORT = 9000
ENDPOINT = {
    "spark.hadoop.fs.s3a.endpoint": f"http://127.0.0.1:{PORT}",
    "spark.hadoop.fs.s3a.endpoint.region": "us-east-1",
    "spark.hadoop.fs.s3a.path.style.access": "true",
    "spark.hadoop.fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
}
KEYS = {"spark.hadoop.fs.s3a.access.key": "test-key", "spark.hadoop.fs.s3a.secret.key": "test-secret"}


@pytest.fixture(scope="module")
def store(tmp_path_factory, inputs):
    command = [PARTS / "moto/bin/python", "-I", "-m", "moto.server", "--host", "127.0.0.1", "--port", PORT]
    with Process(command, tmp_path_factory.mktemp("s3") / "moto.log") as server, pytest.MonkeyPatch.context() as patch:
        server.wait_until(lambda: is_listening("127.0.0.1", PORT))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        client = fs.S3FileSystem(
            access_key="test-key",
            secret_key="test-secret",
            region="us-east-1",
            endpoint_override=f"http://127.0.0.1:{PORT}",
            allow_bucket_creation=True,
        )
        client.create_dir("shop")
        fs.copy_files(str(inputs), "shop/in", destination_filesystem=client)
        yield client


@pytest.fixture
def with_s3(store, tmp_path):
    return Submitter(tmp_path, ["--master", "local[2]", "--driver-class-path", f"{PARTS}/s3/*"], ENDPOINT)


def fetch(store, name, folder):
    (folder / name).mkdir()
    fs.copy_files(f"shop/{name}", str(folder / name), source_filesystem=store)
    return folder / name


def test_fit_overwrite_and_predict(store, with_s3, tmp_path):
    fitted = "s3a://shop/fitted"
    with_s3.run("fit", "s3a://shop/in/new.csv", *FIT, "--output", fitted, conf=KEYS)
    with_s3.run("fit", "s3a://shop/in/old", *FIT, "--output", fitted, "--overwrite", "--match", fitted, conf=KEYS)
    with_s3.run("predict", "s3a://shop/in/new.csv", "--model", fitted, "--output", "s3a://shop/predicted", conf=KEYS)
    check_fit(fetch(store, "fitted", tmp_path), OLD)
    check_labels(fetch(store, "predicted", tmp_path), NEW, best_centroids(OLD))


def test_a_missing_bucket_is_named_as_the_cause(with_s3):
    said = with_s3.run("fit", "s3a://absent/in", "-k", 2, conf=KEYS, status=2)
    [line] = [line for line in said.splitlines() if line.startswith("kmeans-spark: error: ")]
    assert "s3a://absent/in" in line
    assert "bucket does not exist" in line


def test_a_model_is_saved_and_loaded_with_credentials_that_the_program_sets(store, with_s3):
    said = with_s3.run("s3a://shop/model", script=SCRIPTS / "own_credentials.py")
    assert "centroids: [[1.0, 2.0]]" in said
    assert store.get_file_info("shop/model/metadata/part-00000").is_file
