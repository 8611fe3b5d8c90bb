# The service and the workbench. See docs/how-to/deploy.md.
FROM python:3.11-slim

# Your model's libraries, at the versions that trained it.
ARG LIBRARIES=""

# LightGBM needs OpenMP.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md LICENSE /wayforward/
COPY src /wayforward/src
# Only training needs PyTorch. For a PyTorch model, put --torch-backend=cpu in place of --excludes and its file.
RUN pip install --no-cache-dir uv && echo torch > /tmp/none.txt \
    && uv pip install --system --no-cache --compile-bytecode --excludes /tmp/none.txt \
        "/wayforward[serve,skops,onnx]" $LIBRARIES

ENV NUMBA_CACHE_DIR=/tmp/numba MPLCONFIGDIR=/tmp/matplotlib OMP_NUM_THREADS=1
USER nobody
WORKDIR /deployed
EXPOSE 8000
HEALTHCHECK --start-period=2m \
    CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/healthz')"]
ENTRYPOINT ["wayforward", "serve", "explainer.wf", "--model", "model", "--host", "0.0.0.0"]
