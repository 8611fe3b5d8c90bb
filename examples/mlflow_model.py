"""An explainer and its model as one MLflow model. It needs `pip install mlflow`."""

from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import mlflow.pyfunc

import wayforward as wf


class Recourse(mlflow.pyfunc.PythonModel):
    def load_context(self, context):
        model = joblib.load(context.artifacts["model"])
        self.explainer = wf.load(context.artifacts["explainer"], model)

    def predict(self, context, model_input, params=None):
        result = self.explainer.explain(model_input)
        return result.summary[["status", "cost", "chance"]].assign(advice=[str(row) for row in result])


explainer, applicants = wf.example()
with TemporaryDirectory() as folder:
    files = {"explainer": f"{folder}/loans.wf", "model": f"{folder}/model.joblib"}
    explainer.save(files["explainer"])
    joblib.dump(explainer.model, files["model"])
    packed = Path(folder) / "recourse"
    # To track it, call `log_model` with the same arguments. List your own wheel as a requirement.
    mlflow.pyfunc.save_model(packed, python_model=Recourse(), artifacts=files, pip_requirements=[])
    print(mlflow.pyfunc.load_model(packed).predict(applicants))
