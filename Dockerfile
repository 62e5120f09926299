# Python 3.12 is the newest for which every supported release of scikit-learn has a wheel.
ARG BASE=python:3.12-slim-bookworm
FROM ${BASE}

# LightGBM needs OpenMP. Charts bring a Latin font of their own; these are for names in other scripts.
# The base image comes without bytecode, and the service's user could not write any.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 fonts-dejavu-core fonts-wqy-microhei \
    && rm -rf /var/lib/apt/lists/* \
    && python -m compileall -q -x site-packages /usr/local/lib/python3* \
    && useradd --uid 10001 --home-dir /data --no-create-home explain \
    && install --directory --owner explain --group explain /data /certificates \
    && install --directory --mode 1777 /var/cache/kernels

WORKDIR /usr/src/explain
COPY pyproject.toml constraints.txt ./
RUN python -m pip install --no-cache-dir --root-user-action ignore --constraint constraints.txt uv \
    && uv pip install --system --no-cache --compile-bytecode --constraint constraints.txt \
        --requirements pyproject.toml --extra all

ARG RUNTIMES="1.5.0 1.5.1 1.5.2 1.6.0 1.6.1 1.7.0 1.7.1 1.7.2 1.8.0 1.9.0 1.9.1"
COPY . .
RUN uv pip install --system --no-cache --compile-bytecode --no-deps . \
    && explain runtimes add --data-dir /usr/local/share/explain ${RUNTIMES} \
    && find /usr/local/share/explain -name tests -prune -exec rm -r {} +

USER 10001
WORKDIR /data

# Numba keeps a kernel for the exact processor that compiled it, so the image gets those of several common ones.
ENV EXPLAIN_COMMON_KERNELS=1 NUMBA_CACHE_DIR=/var/cache/kernels
# It reads kernels only from a folder that it could write to, whichever user the container is run as.
RUN python -m explain.warm && chmod 1777 /var/cache/kernels/*

ENV EXPLAIN_HOST=0.0.0.0 EXPLAIN_PORT=8000 EXPLAIN_DATA_DIR=/data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD no_proxy=* python -c "import urllib.request as u; u.urlopen('http://127.0.0.1:$EXPLAIN_PORT/readyz')"
ENTRYPOINT ["explain"]
CMD ["serve"]
