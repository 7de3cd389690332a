"""Run by test_deployments under Spark Connect, which has no SparkContext and no JVM to call."""

import sys

from pyspark.sql import SparkSession

import id3spark
from id3spark.cli.main import main
from id3spark.ml import ID3ClassificationModel, ID3Classifier

data, text, folder = sys.argv[1:]
spark = (
    SparkSession.builder.remote("local[2]")
    .config("spark.connect.grpc.binding.address", "127.0.0.1")
    .getOrCreate()
)
frame = spark.read.parquet(data)
id3spark.train(frame, "churn", hand_over=500).save(f"{folder}/model.json")
model = ["--model", f"{folder}/model.json"]
assert main(["predict", "--input", data, *model, "--output", f"{folder}/scored", "--explain"]) == 0
assert main(["evaluate", "--input", data, *model]) == 0
assert (
    main(
        ["retrain", "--input", text, "--label", "churn", "--key", "customer_id", "--store", f"{folder}/store"]
    )
    == 0
)
ID3Classifier(labelCol="churn", algorithm="c50").fit(frame).save(f"{folder}/ml")
scored = ID3ClassificationModel.load(f"{folder}/ml").transform(frame)
assert scored.where("prediction = churn").count() > 1800
assert len(scored.first()["probability"]) == 2
spark.stop()
