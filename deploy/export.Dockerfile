FROM python:3.12-slim-bookworm

# The CPU build of torch comes first, to spare several GB of CUDA libraries.
RUN --mount=target=/src \
    pip install --no-cache-dir --no-deps --constraint /src/requirements.lock \
        --index-url https://download.pytorch.org/whl/cpu torch \
    && pip install --no-cache-dir --constraint /src/requirements.lock "/src[export]" \
    && useradd --uid 1000 --create-home takt \
    && install --directory --owner 1000 --group 1000 /models

USER 1000:1000
ENV TAKT_HOME=/tmp/takt TAKT_REPOSITORY=/models HF_HOME=/tmp/huggingface
ENTRYPOINT ["takt"]
