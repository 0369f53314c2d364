package zenithbus.camunda;

import java.io.IOException;
import java.math.BigDecimal;
import java.net.URI;
import org.camunda.bpm.engine.delegate.DelegateExecution;
import org.camunda.bpm.engine.rest.security.auth.ProcessEngineAuthenticationFilter;
import org.camunda.bpm.engine.rest.security.auth.impl.HttpBasicAuthenticationProvider;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.web.servlet.FilterRegistrationBean;
import org.springframework.context.annotation.Bean;

/** An ordinary Camunda with Basic authentication. Its public methods are for the tests' models to call. */
@SpringBootApplication
public class CamundaHost {
  public static void main(String[] args) {
    SpringApplication.run(CamundaHost.class, args);
  }

  @Bean
  FilterRegistrationBean<ProcessEngineAuthenticationFilter> authentication() {
    var filter = new FilterRegistrationBean<>(new ProcessEngineAuthenticationFilter());
    filter.addInitParameter("authentication-provider", HttpBasicAuthenticationProvider.class.getName());
    filter.addUrlPatterns("/engine-rest/*");
    return filter;
  }

  /** Keeps the transaction open until the test answers, and rolls it back if that answer is an error. */
  public void callTest(DelegateExecution execution) throws IOException {
    if (execution.getVariable("_hook") instanceof String url) URI.create(url).toURL().openStream().close();
  }

  public BigDecimal decimal(String digits) {
    return new BigDecimal(digits);
  }
}
