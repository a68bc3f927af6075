from kmeans_spark import KMeans, KMeansModel


def test_saving_and_loading_see_the_file_system_settings_of_the_session(spark, tmp_path):
    model, mount = KMeans(k=1).fit(spark.sql("SELECT array(1D, 2D) AS features")), "fs.viewfs.mounttable.late.link./a"
    spark.conf.set(mount, tmp_path.as_uri())
    try:
        model.save("viewfs://late/a/model")
        assert KMeansModel.load("viewfs://late/a/model").centroids.tolist() == [[1, 2]]
    finally:
        spark.conf.unset(mount)
