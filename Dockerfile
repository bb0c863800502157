FROM python:3.11-slim-bookworm AS build

# cpu, or cuda for torch's default Linux build, which brings its CUDA libraries with it.
ARG DEVICE=cpu
ENV PATH=/opt/uv/bin:$PATH VIRTUAL_ENV=/opt/foreword UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1
WORKDIR /src
COPY requirements.lock ./
# requirements.lock pins the versions.
# hadolint ignore=DL3013
RUN python -m venv /opt/uv && pip install --no-cache-dir --constraint requirements.lock uv \
    && uv venv /opt/foreword

# torch has a layer of its own, so that a change to Foreword does not download it again.
RUN if [ "$DEVICE" = cpu ]; then \
        uv pip install --constraint requirements.lock --torch-backend cpu torch; \
    elif [ "$DEVICE" = cuda ]; then \
        uv pip install --constraint requirements.lock torch; \
    else \
        echo "DEVICE must be cpu or cuda" >&2; exit 1; \
    fi

COPY . .
RUN uv pip install --constraint requirements.lock .


FROM python:3.11-slim-bookworm

RUN useradd --uid 1000 --create-home foreword && install -d -o foreword -g foreword /data
COPY --from=build /opt/foreword /opt/foreword
# Your models, the downloaded ones, and the kernels, which are compiled for the CPU that runs them.
ENV FOREWORD_HOME=/data HF_HOME=/data/huggingface
ENV PATH=/opt/foreword/bin:$PATH FOREWORD_HOST=0.0.0.0 FOREWORD_PORT=8000
VOLUME /data
USER 1000
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=10m \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['FOREWORD_PORT'])); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["foreword"]
CMD ["serve"]
