FROM node:20-slim AS build
WORKDIR /build
COPY . .
RUN npm ci && npm pack

FROM node:20-slim
WORKDIR /app
COPY --from=build /build/zenith-bus-*.tgz ./
RUN npm install ./zenith-bus-*.tgz && mkdir data
RUN chown node data
USER node
ENV ZENITH_LISTEN=0.0.0.0
# Without DATABASE_URL, the data and its encryption key are here, and must outlive the container.
VOLUME /app/data
EXPOSE 7400
ENTRYPOINT ["node_modules/.bin/zenith-bus"]
CMD ["serve"]
