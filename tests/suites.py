import json


def save(path, *expectations):
    import great_expectations as gx

    path.write_text(json.dumps(gx.ExpectationSuite(path.stem, expectations).to_json_dict()))
    return str(path)


def mini_val(data):
    return {
        "truth": data / "nuscenes/mini_val",
        "split": "mini_val",
        "predictions": data / "nuscenes/fastbev/results_nusc.json",
    }
